"""The one fit loop, the parts that plug into it, and the recipes that compose them into methods."""
