"""MFN's blocks, one to a file. "The paper" is the MFN paper, cited in docs/model-card.md."""
