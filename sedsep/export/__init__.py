"""Writing a model as one ONNX file. `inference/onnx_file.py` reads such files."""
