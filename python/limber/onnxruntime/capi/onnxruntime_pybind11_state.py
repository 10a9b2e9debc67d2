"""ONNX Runtime's names for the exceptions that Limber raises in the same cases."""

from limber._errors import CompileError, Error, InvalidArgumentError, NotFoundError

Fail = RuntimeException = EngineError = EPFail = Error
InvalidArgument = InvalidArgumentError
InvalidGraph = InvalidProtobuf = NoModel = NotImplemented = CompileError
NoSuchFile = FileNotFoundError
NotFound = NotFoundError
