"""From depth maps to a point cloud and a mesh. Neither ever holds a guess at what lies beyond the frames."""
