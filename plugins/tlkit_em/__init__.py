"""EM transfer learning: map target rows back to where a source classifier works.

Declarations, which import no numerics: `settings`, `solvers`, and one module for each entry point.
Source models: `source`, from `mixture_training`, `lvq_training`, `given` or `foreign`.
Transfer: `recalibration` decides what of a model's `memory` still holds. `transfer` then drives
`selection`, `em` with `m_step`, `unlabelled` and `correction`, and returns a `model`.
"""
