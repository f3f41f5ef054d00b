"""Floats are rounded after each operator, so another order or fusion of the same operators gives other last digits."""

# It is measured while the report is reproduced, by the probe `rounding`, since the added check depends on it.
EXPERIMENT = "Against the same computation in float64, both sides have errors of the size that PyTorch allows."
DOCUMENTED_AT = "https://docs.pytorch.org/docs/stable/notes/numerical_accuracy.html"
CHANGES = [
    {"setting": "torch._inductor.config.emulate_precision_casts = True"},
    {"in_float64": True},
    {"check": "torch.testing.assert_close({got}, {want}, rtol=0, atol={tolerance})"},
    {"check": "torch.testing.assert_close({got}, {want}, rtol=0, atol={tolerance}, check_dtype=False, equal_nan=True)"},
]
