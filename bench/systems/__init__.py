"""The systems under test. Each starts empty, in a folder of its own, when it is entered."""
