"""The analysis pipeline: reading, detection, extraction, classification, estimation and output."""
