"""From photos to the decoded views that a job uses. `stage` is the way in."""
