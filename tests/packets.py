"""Video packets as a camera's encoder makes them, and a plain decoder for what comes out."""

from fractions import Fraction

import av

_STAMPED = ["builtin_interfaces/Time timestamp", "string frame_id"]
_SIZED = ["uint32 width", "uint32 height", "string encoding", "uint32 step"]
_PACKET = ["std_msgs/Header header", "int32 width", "int32 height", "string encoding", "uint64 pts"]
CAMERA_DEFINITIONS = {
    kind: "\n".join([*fields, ""])
    for kind, fields in {
        "foxglove_msgs/msg/RawImage": [*_STAMPED, *_SIZED, "uint8[] data"],
        "foxglove_msgs/msg/CompressedImage": [*_STAMPED, "uint8[] data", "string format"],
        "foxglove_msgs/msg/CompressedVideo": [*_STAMPED, "uint8[] data", "string format"],
        "ffmpeg_image_transport_msgs/msg/FFMPEGPacket": [
            *_PACKET,
            "uint8 flags",
            "bool is_bigendian",
            "uint8[] data",
        ],
    }.items()
}
"""As in foxglove-sdk and ffmpeg_image_transport_msgs, and kept apart from the product's own."""


def encode_packets(frames, codec, gop=4, b_frames=0, crf=20, pixels="yuv420p", extra=""):
    """(bytes, the frame's number, whether it is a keyframe) for each frame, in decoding order."""
    name = {"h264": "libx264rgb" if pixels == "bgr24" else "libx264", "h265": "libx265"}[codec]
    encoder = av.CodecContext.create(name, "w")
    encoder.height, encoder.width = frames[0].shape[:2]
    encoder.pix_fmt, encoder.time_base, encoder.framerate = pixels, Fraction(1, 25), Fraction(25)
    own = f"keyint={gop}:min-keyint={gop}:scenecut=0:bframes={b_frames}:b-adapt=0{extra}"
    quiet = {"x265-params": f"log-level=none:repeat-headers=1:open-gop=0:{own}"}
    encoder.options = {"crf": str(crf), "preset": "veryfast"} | (
        {"x264-params": own} if codec == "h264" else quiet
    )
    packets = []
    for number, image in enumerate(frames):
        frame = av.VideoFrame.from_ndarray(image.copy(), "bgr24" if image.ndim == 3 else "gray")
        frame.pts = number
        packets += encoder.encode(frame)
    return [(bytes(p), p.pts, p.is_keyframe) for p in packets + encoder.encode(None)]


def decode_packets(payloads, codec, at_once=True):
    """PyAV frames. With `at_once`, each packet must give its own frame, as Foxglove asks."""
    decoder = av.CodecContext.create({"h264": "h264", "h265": "hevc"}[codec], "r")
    decoder.options, decoder.thread_count = {"err_detect": "explode"}, 1
    batches = [decoder.decode(av.Packet(bytes(payload))) for payload in payloads]
    assert not at_once or [len(batch) for batch in batches] == [1] * len(payloads)
    return [frame for batch in [*batches, decoder.decode(None)] for frame in batch]


def bgr(frame):
    return frame.to_ndarray(format="bgr24")
