"""The lifecycle node: configuring loads the networks, and activating subscribes."""

import gc
import traceback
from collections.abc import Callable
from functools import partial, wraps
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.clock import Clock, ClockType
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn
from sensor_msgs.msg import CameraInfo

from mfn_node.follower import Follower
from mfn_node.parameter_files import DEFAULT_NAME
from mfn_node.parameters import Parameters
from mfn_node.stream import Stream
from mfn_node.topics import wire
from mfn_pipeline.camera.mounting import Camera
from mfn_pipeline.camera.pipeline import Pipeline
from mfn_pipeline.classes import what_stays
from mfn_pipeline.errors import MfnError
from mfn_pipeline.io import intrinsics
from mfn_pipeline.settings import CameraSettings, Settings

_CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
_DISCOVERY_PERIOD_S = 0.1
_SUCCESS = TransitionCallbackReturn.SUCCESS
_Callback = Callable[..., TransitionCallbackReturn]


def _logged(callback: _Callback) -> _Callback:
    """rclpy swallows what a lifecycle callback raises. None of them handles a camera's pixels."""

    @wraps(callback)
    def logged(node: "MfnNode", state: LifecycleState | None = None) -> TransitionCallbackReturn:
        try:
            return callback(node, state)
        except Exception:
            node.get_logger().error(f"{callback.__name__} failed: {traceback.format_exc()}")
            return TransitionCallbackReturn.ERROR

    return logged


class MfnNode(LifecycleNode):  # type: ignore[misc]
    def __init__(self, **options: Any) -> None:
        super().__init__(
            DEFAULT_NAME, automatically_declare_parameters_from_overrides=True, **options
        )
        self._given = Parameters(self, self._retune)
        self._wiring = wire(self, list(self._given.cameras))
        self._pipeline: Pipeline | None = None
        self._streams: dict[str, Stream] = {}
        self._infos: list[Follower] = []
        self._is_active = False
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        # Steady, so that a paused or rewound simulation clock stops neither.
        steady = Clock(clock_type=ClockType.STEADY_TIME)
        self.create_timer(_DISCOVERY_PERIOD_S, self._follow, clock=steady)
        self.create_timer(1.0, self._report, clock=steady)
        for service in self.services:
            if service.srv_name.endswith("/change_state"):
                service.callback = partial(self._change_state, service.callback)

    def start(self) -> bool:
        """Activate, unless that is left to a lifecycle manager. False if configuring fails."""
        if not self._given.live.autostart:
            return True
        return bool(self.trigger_configure() == _SUCCESS and self.trigger_activate() == _SUCCESS)

    @_logged
    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        try:
            cameras = {name: Camera(settings) for name, settings in self._given.cameras.items()}
            self._pipeline = pipeline = Pipeline(self._given.shared, live=True)
        except (MfnError, OSError) as error:
            self.get_logger().fatal(str(error))
            return TransitionCallbackReturn.FAILURE
        for name, topics in self._wiring.cameras.items():
            self._streams[name] = Stream(
                self, topics, pipeline, cameras[name], self._given.live, len(cameras) == 1
            )
        for source, copy in self._wiring.relays:
            self._infos.append(self._relay(source, copy))
        self.get_logger().info(f"the networks run on {pipeline.detector.engine.name}")
        for note in what_stays(self._given.shared.classes):
            self.get_logger().warning(note)
        return _SUCCESS

    @_logged
    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        for stream in self._streams.values():
            stream.start()
        self._is_active = True
        return _SUCCESS

    @_logged
    def on_deactivate(self, state: LifecycleState) -> TransitionCallbackReturn:
        self._stop()
        return _SUCCESS

    @_logged
    def release(self, state: LifecycleState | None = None) -> TransitionCallbackReturn:
        """Go back to holding nothing, from any state."""
        self._stop()
        while self._streams:
            self._streams.popitem()[1].destroy()
        while self._infos:
            self._infos.pop().destroy()
        if self._pipeline:
            self._pipeline.close()
        self._pipeline = None
        # A stream and its callbacks refer to each other, and hold the engines and their threads.
        gc.collect()
        return _SUCCESS

    on_cleanup = on_shutdown = on_error = release

    def _change_state(self, handle: Callable[[Any, Any], Any], request: Any, response: Any) -> Any:
        """rclpy raises out of `spin` if the current state has no transition of that number."""
        try:
            return handle(request, response)
        except RuntimeError as error:
            self.get_logger().warning(f"transition {request.transition.id} is refused: {error}")
            response.success = False
            return response

    def _retune(self, shared: Settings, changed: dict[str, CameraSettings]) -> None:
        """Apply new parameters to the next frames. If this raises, nothing has changed."""
        cameras = {name: Camera(settings) for name, settings in changed.items()}
        if self._pipeline:
            self._pipeline.retune(shared.margin, shared.aura)
            for name, camera in cameras.items():
                self._streams[name].camera = camera

    def _stop(self) -> None:
        self._is_active = False
        # The threads first, since they would keep the process alive after a failure here.
        for stream in self._streams.values():
            stream.stop()
        for follower in self._followers():
            follower.unsubscribe()

    def _relay(self, source: str, copy: str | None) -> Follower:
        resolve, cameras = self.resolve_topic_name, self._wiring.cameras.items()
        streams = [
            self._streams[n] for n, own in cameras if resolve(own.camera_info) == resolve(source)
        ]

        def forward(message: CameraInfo) -> None:
            if copy:
                follower.publisher.publish(message)
            for stream in streams:
                stream.info = intrinsics.CameraInfo.of(message)

        follower = Follower(self, source, copy, {_CAMERA_INFO: CameraInfo}, _CAMERA_INFO, forward)
        return follower

    def _followers(self) -> list[Follower]:
        return self._infos + [stream.images for stream in self._streams.values()]

    def _follow(self) -> None:
        for follower in self._followers() if self._is_active else ():
            follower.refresh()

    def _report(self) -> None:
        if self._is_active:
            report = DiagnosticArray(status=[s.status() for s in self._streams.values()])
            report.header.stamp = self.get_clock().now().to_msg()
            self._diagnostics.publish(report)
