"""The one pipeline behind the node, the commands and the Python API."""

from mfn_pipeline.arrays import Bgr, Mask
from mfn_pipeline.camera.cleaned import Cleaned
from mfn_pipeline.camera.loop import CameraPipeline
from mfn_pipeline.camera.mounting import Camera
from mfn_pipeline.camera.shared import SharedStages
from mfn_pipeline.camera.wrap import wrapping_of
from mfn_pipeline.stages.detect.carry import VitCarry
from mfn_pipeline.stages.holes import open_holes
from mfn_pipeline.stages.records import FrameState


class Pipeline(SharedStages):
    def camera_pipeline(self) -> CameraPipeline:
        """The state of one camera; or, for a still, of one frame."""
        return CameraPipeline(self)

    def clean(self, image: Bgr, camera: Camera | None = None, mask: Mask | None = None) -> Cleaned:
        """Clean a copy of a still."""
        return self.camera_pipeline().clean((camera or Camera()).frame(image, mask), 0.0)

    def holes(self, image: Bgr, camera: Camera | None = None) -> Mask:
        """What the detector alone would have replaced in a still, once that is upright."""
        frame = (camera or Camera()).frame(image)
        wrap = wrapping_of(frame)
        labels = wrap.continued(self.detect(frame, VitCarry(), 0.0)().labels)
        state = FrameState(wrap.frame(), 0.0, self.settings.margin, labels)
        open_holes(state)
        wrap.share_holes(state)
        return wrap.restored(state.holes)
