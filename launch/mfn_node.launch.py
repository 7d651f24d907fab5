"""Start mfn_node, and start it again if it dies."""

import os
from pathlib import Path
from typing import Any

from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch_ros.actions import Node

HERE = Path(__file__).parent
BAD_SETTINGS = 2
USERS_TRANSPORTS = (
    "FASTRTPS_DEFAULT_PROFILES_FILE",
    "FASTDDS_DEFAULT_PROFILES_FILE",
    "FASTDDS_BUILTIN_TRANSPORTS",
)


def dds_environment() -> dict[str, str]:
    """Our profile, unless the user chose transports. It would also undo a limit to localhost."""
    if (
        any(os.environ.get(name) for name in USERS_TRANSPORTS)
        or Path("DEFAULT_FASTRTPS_PROFILES.xml").exists()
        or os.environ.get("ROS_LOCALHOST_ONLY") == "1"
        or os.environ.get("ROS_AUTOMATIC_DISCOVERY_RANGE") in ("LOCALHOST", "OFF")
    ):
        return {}
    return {"FASTRTPS_DEFAULT_PROFILES_FILE": str(HERE.absolute() / "large_images.xml")}


def stop_on_bad_settings(event: Any, context: LaunchContext) -> Shutdown | None:
    return Shutdown(reason="mfn_node cannot start") if event.returncode == BAD_SETTINGS else None


def listed(text: str) -> list[str]:
    """The items of `a,b`, which is also typed as `[a, 'b']`."""
    return [item.strip(" '\"") for item in text.strip("[]").split(",")] if text else []


def remappings(text: str) -> list[tuple[str, ...]]:
    rules = [tuple(rule.split(":=")) for rule in listed(text)]
    if any(len(rule) != 2 or not all(rule) for rule in rules):
        raise ValueError(f"remap is {text}, but takes FROM:=TO rules, separated by commas")
    return rules


def start(context: LaunchContext) -> list[Node]:
    given = context.launch_configurations
    # launch_ros would only warn, and the cameras' masks would be left out.
    if not Path(given["params_file"]).expanduser().is_file():
        raise FileNotFoundError(f"params_file: there is no file {given['params_file']}")
    overrides: dict[str, Any] = {}
    if given["cameras"]:
        overrides["cameras"] = listed(given["cameras"])
    if given["use_sim_time"]:
        overrides["use_sim_time"] = given["use_sim_time"].lower() == "true"
    node = Node(
        # Through the active Python, which works for a colcon build and for a pip install alike.
        executable="python3",
        arguments=["-m", "mfn_node"],
        exec_name="mfn_node",
        name=given["node_name"],
        namespace=given["namespace"],
        remappings=remappings(given["remap"]),
        parameters=[str(Path(given["params_file"]).expanduser()), overrides],
        additional_env=dds_environment(),
        output="screen",
        respawn=True,
        respawn_delay=2.0,
        on_exit=stop_on_bad_settings,
    )
    return [node]


def generate_launch_description() -> LaunchDescription:
    arguments = (
        ("cameras", "", "Image topics, separated by commas"),
        ("params_file", str(HERE / "params.yaml"), "A ROS parameter file"),
        ("namespace", "", "The namespace of the node, its outputs and its relative cameras"),
        ("node_name", "mfn_node", "The name of the node"),
        ("remap", "", "Remapping rules as FROM:=TO, separated by commas"),
        ("use_sim_time", "", "true to stamp diagnostics from /clock"),
    )
    declared = [DeclareLaunchArgument(n, default_value=d, description=t) for n, d, t in arguments]
    return LaunchDescription([*declared, OpaqueFunction(function=start)])
