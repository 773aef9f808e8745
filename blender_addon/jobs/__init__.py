"""Jobs on the backend, from the button to the result."""
