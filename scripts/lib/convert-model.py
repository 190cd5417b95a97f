"""Makes the ONNX files that the hub lacks.

convert-model.py export MODEL TASK OUT
convert-model.py quantize IN DTYPE OUT
"""

import os
import shutil
import sys
import tempfile


def export(model, task, folder):
    from optimum.exporters.onnx import main_export

    main_export(model, folder, task=task, do_validation=False)


def quantize(source, dtype, folder):
    import onnx
    from onnxruntime.quantization import QuantType, quantize_dynamic
    from onnxruntime.quantization.matmul_bnb4_quantizer import MatMulBnb4Quantizer
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
    from onnxruntime.transformers.float16 import convert_float_to_float16
    from onnxruntime.transformers.onnx_model import OnnxModel

    out = os.path.join(folder, "model.onnx")
    if dtype in ("q8", "int8", "uint8"):
        kind = QuantType.QUInt8 if dtype == "uint8" else QuantType.QInt8
        return quantize_dynamic(source, out, weight_type=kind)
    model = onnx.load(source)
    if dtype != "fp16":
        quantizer = (
            MatMulBnb4Quantizer(model, MatMulBnb4Quantizer.NF4, 64)
            if dtype == "bnb4"
            else MatMulNBitsQuantizer(model, block_size=32, is_symmetric=True)
        )
        quantizer.process()
        model = quantizer.model.model
    if dtype.endswith("16"):
        model = convert_float_to_float16(model, keep_io_types=True, disable_shape_infer=True)
        OnnxModel(model).topological_sort()
    onnx.save(model, out)


command, first, second, out = sys.argv[1:]
os.makedirs(os.path.dirname(out), exist_ok=True)
with tempfile.TemporaryDirectory(dir=os.path.dirname(out)) as folder:
    {"export": export, "quantize": quantize}[command](first, second, folder)
    shutil.move(os.path.join(folder, "model.onnx"), out)
