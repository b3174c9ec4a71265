"""The questions about places: where have I been, what has changed, and where is that?"""
