"""One package a clinical task: preprocess, infer, measure."""
