"""The parts that fitted models are made of. A model built from them saves with no further code.

A map is called on rows and gives rows. A head predicts from rows.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
