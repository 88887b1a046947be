"""Classifiers with scikit-learn's interface, where the label -1 marks an unlabeled row."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
