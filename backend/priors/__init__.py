"""What a job knows beyond its photos, by role. Learned providers need the `priors` extra. See docs/priors.md."""
