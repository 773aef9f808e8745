"""One recipe for each `--method`, with the parts that only it uses. docs/methods.md compares them."""
