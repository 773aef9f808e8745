"""The Fewview tab of the 3D view's sidebar with its settings, and the page in the preferences."""
