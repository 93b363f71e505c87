"""skada, and the papers behind its methods."""

from tlkit import Paper

SKADA = Paper(
    authors="Théo Gnassounou and Oleksii Kachaiev and Rémi Flamary and others",
    title="SKADA: scikit adaptation",
    year=2024,
    url="https://scikit-adaptation.github.io/",
)
CORAL = Paper(
    authors="Baochen Sun and Jiashi Feng and Kate Saenko",
    title="Correlation alignment for unsupervised domain adaptation",
    venue="Advances in Computer Vision and Pattern Recognition",
    year=2017,
)
MONGE = Paper(
    authors="Rémi Flamary and Karim Lounici and André Ferrari",
    title="Concentration bounds for linear Monge mapping estimation and optimal transport domain "
    "adaptation",
    year=2019,
    url="arXiv:1905.10155",
)
BARYCENTRE = Paper(
    authors="Eduardo Fernandes Montesuma and Fred Maurice Ngole Mboula",
    title="Wasserstein barycenter for multi-source domain adaptation",
    venue="CVPR",
    year=2021,
)
TRANSPORT = Paper(
    authors="Nicolas Courty and Rémi Flamary and Devis Tuia and Alain Rakotomamonjy",
    title="Optimal transport for domain adaptation",
    venue="IEEE Transactions on Pattern Analysis and Machine Intelligence",
    year=2017,
)
PROPAGATION = Paper(
    authors="Justin Solomon and Raif Rustamov and Leonidas Guibas and Adrian Butscher",
    title="Wasserstein propagation for semi-supervised learning",
    venue="ICML",
    year=2014,
)
JCPOT = Paper(
    authors="Ievgen Redko and Nicolas Courty and Rémi Flamary and Devis Tuia",
    title="Optimal transport for multi-source domain adaptation under target shift",
    venue="AISTATS",
    year=2019,
)
JDOT = Paper(
    authors="Nicolas Courty and Rémi Flamary and Amaury Habrard and Alain Rakotomamonjy",
    title="Joint distribution optimal transportation for domain adaptation",
    venue="NIPS",
    year=2017,
)
SA = Paper(
    authors="Basura Fernando and Amaury Habrard and Marc Sebban and Tinne Tuytelaars",
    title="Unsupervised visual domain adaptation using subspace alignment",
    venue="ICCV",
    year=2013,
)
TCA = Paper(
    authors="Sinno Jialin Pan and Ivor W. Tsang and James T. Kwok and Qiang Yang",
    title="Domain adaptation via transfer component analysis",
    venue="IEEE Transactions on Neural Networks",
    year=2011,
)
TJM = Paper(
    authors="Mingsheng Long and Jianmin Wang and Guiguang Ding and Jiaguang Sun and Philip S. Yu",
    title="Transfer joint matching for unsupervised domain adaptation",
    venue="CVPR",
    year=2014,
)
DASVM = Paper(
    authors="Lorenzo Bruzzone and Mattia Marconcini",
    title="Domain adaptation problems: a DASVM classification technique and a circular validation"
    " strategy",
    venue="IEEE Transactions on Pattern Analysis and Machine Intelligence",
    year=2010,
)
WEIGHTING = Paper(
    authors="Hidetoshi Shimodaira",
    title="Improving predictive inference under covariate shift by weighting the log-likelihood "
    "function",
    venue="Journal of Statistical Planning and Inference",
    year=2000,
)
KLIEP = Paper(
    authors="Masashi Sugiyama and Shinichi Nakajima and Hisashi Kashima and Paul von Bünau and "
    "Motoaki Kawanabe",
    title="Direct importance estimation with model selection and its application to covariate "
    "shift adaptation",
    venue="NIPS",
    year=2007,
)
KMM = Paper(
    authors="Jiayuan Huang and Alexander J. Smola and Arthur Gretton and Karsten M. Borgwardt and"
    " Bernhard Schölkopf",
    title="Correcting sample selection bias by unlabeled data",
    venue="NIPS",
    year=2006,
)
TARS = Paper(
    authors="Kun Zhang and Bernhard Schölkopf and Krikamol Muandet and Zhikun Wang",
    title="Domain adaptation under target and conditional shift",
    venue="ICML",
    year=2013,
)
NEIGHBOURS = Paper(
    authors="Marco Loog",
    title="Nearest neighbor-based importance weighting",
    venue="IEEE International Workshop on Machine Learning for Signal Processing",
    year=2012,
)
