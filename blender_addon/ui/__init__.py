"""What is drawn: the Fewview tab of the 3D view's sidebar, and the preferences."""
