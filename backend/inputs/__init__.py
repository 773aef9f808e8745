"""From paths on disk to photos, with their cameras and masks if they have any. `reading` is the way in."""
