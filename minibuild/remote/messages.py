"""The messages that we use, by the specification's field numbers.

Generated code would tie us to one version of protobuf, and clash with other packages' copies of it. So these are built
in a private pool. File names are bytes, which is the same on the wire, and sorts as the specification wants.
"""

from __future__ import annotations

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

__all__ = ["DecodeError", "decode", "encode", "kind"]

_FIELDS = {
    "Any": "type_url:string=1 value:bytes=2",
    "Digest": "hash:string=1 size_bytes:int64=2",
    "Duration": "seconds:int64=1 nanos:int32=2",
    "RetryInfo": "retry_delay:Duration=1",
    "Status": "code:int32=1 message:string=2 details:Any*=3",
    "Property": "name:string=1 value:string=2",
    "Platform": "properties:Property*=1",
    "Action": "command_digest:Digest=1 input_root_digest:Digest=2 timeout:Duration=6 do_not_cache:bool=7"
    " platform:Platform=10",
    "Command": "arguments:string*=1 output_directories:string*=4 platform:Platform=5 working_directory:string=6"
    " output_paths:string*=7",
    "Node": "name:bytes=1 digest:Digest=2 is_executable:bool=4",
    "Directory": "files:Node*=1 directories:Node*=2",
    # Undecoded, because a child is known by the digest of exactly these bytes.
    "Tree": "root:bytes=1 children:bytes*=2",
    "OutputDirectory": "path:string=1 tree_digest:Digest=3",
    "ActionResult": "output_files:Node*=2 output_directories:OutputDirectory*=3 exit_code:int32=4 stderr_raw:bytes=7"
    " stderr_digest:Digest=8",
    "GetActionResultRequest": "instance_name:string=1 action_digest:Digest=2",
    "UpdateActionResultRequest": "instance_name:string=1 action_digest:Digest=2 action_result:ActionResult=3",
    "GetCapabilitiesRequest": "instance_name:string=1",
    "CacheCapabilities": "max_batch_total_size_bytes:int64=4",
    "ServerCapabilities": "cache_capabilities:CacheCapabilities=1",
    "Digests": "instance_name:string=1 digests:Digest*=2",
    "Blob": "digest:Digest=1 data:bytes=2 status:Status=3",
    "BatchUpdateBlobsRequest": "instance_name:string=1 requests:Blob*=2",
    "Receipt": "digest:Digest=1 status:Status=2",
    "BatchUpdateBlobsResponse": "responses:Receipt*=1",
    "BatchReadBlobsResponse": "responses:Blob*=1",
    "Named": "name:string=1",
    "Chunk": "resource_name:string=1 write_offset:int64=2 finish_write:bool=3 data:bytes=10",
    "WriteResponse": "committed_size:int64=1",
    "ExecuteRequest": "instance_name:string=1 skip_cache_lookup:bool=3 action_digest:Digest=6",
    "ExecuteOperationMetadata": "stage:int32=1",
    "ExecuteResponse": "result:ActionResult=1 cached_result:bool=2 status:Status=3 message:string=5",
    "Operation": "name:string=1 metadata:Any=2 done:bool=3 error:Status=4 response:Any=5",
}
"""Messages that have one shape on the wire share an entry: `Node`, `Digests`, `Named` and `Chunk`."""


def _pool() -> Any:
    field_type = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="minibuild.proto", package="minibuild", syntax="proto3")
    for message_name, fields in _FIELDS.items():
        message = file.message_type.add(name=message_name)
        for written in fields.split():
            name, type_name, number = written.replace("=", ":").split(":")
            label = field_type.LABEL_REPEATED if type_name.endswith("*") else field_type.LABEL_OPTIONAL
            field = message.field.add(name=name, number=int(number), label=label)
            if (type_name := type_name.removesuffix("*")) in _FIELDS:
                field.type, field.type_name = field_type.TYPE_MESSAGE, f".minibuild.{type_name}"
            else:
                field.type = getattr(field_type, f"TYPE_{type_name.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return pool


_POOL = _pool()
_KINDS = {name: message_factory.GetMessageClass(_POOL.FindMessageTypeByName(f"minibuild.{name}")) for name in _FIELDS}


def kind(name: str) -> Any:
    return _KINDS[name]


def encode(kind_name: str, /, **fields: object) -> bytes:
    """An inner message may be given as a dict."""
    data: bytes = _KINDS[kind_name](**fields).SerializeToString(deterministic=True)
    return data


def decode(kind_name: str, data: bytes) -> Any:
    return _KINDS[kind_name].FromString(data)
