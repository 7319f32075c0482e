"""What a proto_library provides."""

ProtoInfo = minibuild.ProtoInfo
