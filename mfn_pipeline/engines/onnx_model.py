"""The few fields of an ONNX file that are read or changed at run time.

The `onnx` package is not in the default install, and would add half a second to every start.
Protobuf carries all the fields that are not declared here through unchanged.
"""

from typing import Any

from google.protobuf import descriptor_pb2, message_factory, text_format

_SCHEMA = """
name: "onnx_model.proto"
message_type {
  name: "Model"
  field { number: 7 name: "graph" type_name: "Graph" }
  field { number: 14 name: "metadata_props" type_name: "Entry" label: LABEL_REPEATED }
}
message_type {
  name: "Graph"
  field { number: 1 name: "node" type_name: "Node" label: LABEL_REPEATED }
}
message_type {
  name: "Node"
  field { number: 1 name: "input" type: TYPE_STRING label: LABEL_REPEATED }
  field { number: 2 name: "output" type: TYPE_STRING label: LABEL_REPEATED }
  field { number: 4 name: "op_type" type: TYPE_STRING }
}
message_type {
  name: "Entry"
  field { number: 1 name: "key" type: TYPE_STRING }
  field { number: 2 name: "value" type: TYPE_STRING }
}
"""
_FILE = text_format.Parse(_SCHEMA, descriptor_pb2.FileDescriptorProto())
_MODEL = message_factory.GetMessages([_FILE])["Model"]


def parse(data: bytes) -> Any:
    """A `ModelProto` with only the fields above. Raises protobuf's `DecodeError`."""
    return _MODEL.FromString(data)
