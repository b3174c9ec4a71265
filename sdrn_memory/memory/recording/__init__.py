"""The sample path, all in RAM: samples become events and episodes."""
