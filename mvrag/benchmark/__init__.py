"""The cases that are held out of training, and evaluated."""
