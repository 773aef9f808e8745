"""What the backend and its clients share: data types, their encoding, and the one client.

This package uses only numpy, msgpack and pyzmq, and imports itself relatively, so that the same source
runs inside the Blender extension.
"""

__version__ = "0.1.0"
