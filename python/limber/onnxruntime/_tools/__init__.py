"""The parts of ONNX Runtime's tools that libraries need to run a model, for when it is absent."""
