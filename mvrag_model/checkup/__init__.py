"""What `mvrag doctor` finds out about the device. `python -m mvrag_model.checkup` runs it on a bare host."""
