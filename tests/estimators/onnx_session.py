"""Runs an ONNX model in onnxruntime, under an interpreter that need not have swiftmargin.

Standard input holds the pickled model and X. Standard output gets the pickled outputs.
"""

import pickle
import sys

import onnxruntime

model, X = pickle.load(sys.stdin.buffer)
pickle.dump(onnxruntime.InferenceSession(model).run(None, {"X": X}), sys.stdout.buffer)
