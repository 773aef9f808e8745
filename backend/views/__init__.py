"""From files to views, and from views to the pictures that later stages work on."""
