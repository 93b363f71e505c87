"""The papers behind the classic methods."""

from tlkit import Paper

CORAL = Paper(
    authors="Baochen Sun and Jiashi Feng and Kate Saenko",
    title="Return of frustratingly easy domain adaptation",
    venue="AAAI",
    year=2016,
    url="arXiv:1511.05547",
)
MONGE = Paper(
    authors="Rémi Flamary and Karim Lounici and André Ferrari",
    title="Concentration bounds for linear Monge mapping estimation and optimal transport"
    " domain adaptation",
    year=2019,
    url="arXiv:1905.10155",
)
SA = Paper(
    authors="Basura Fernando and Amaury Habrard and Marc Sebban and Tinne Tuytelaars",
    title="Unsupervised visual domain adaptation using subspace alignment",
    venue="ICCV",
    year=2013,
)
GFK = Paper(
    authors="Boqing Gong and Yuan Shi and Fei Sha and Kristen Grauman",
    title="Geodesic flow kernel for unsupervised domain adaptation",
    venue="CVPR",
    year=2012,
)
TCA = Paper(
    authors="Sinno Jialin Pan and Ivor W. Tsang and James T. Kwok and Qiang Yang",
    title="Domain adaptation via transfer component analysis",
    venue="IEEE Transactions on Neural Networks",
    year=2011,
)
JDA = Paper(
    authors="Mingsheng Long and Jianmin Wang and Guiguang Ding and Jiaguang Sun and Philip S. Yu",
    title="Transfer feature learning with joint distribution adaptation",
    venue="ICCV",
    year=2013,
)
BDA = Paper(
    authors="Jindong Wang and Yiqiang Chen and Shuji Hao and Wenjie Feng and Zhiqi Shen",
    title="Balanced distribution adaptation for transfer learning",
    venue="ICDM",
    year=2017,
)
MEDA = Paper(
    authors="Jindong Wang and Wenjie Feng and Yiqiang Chen and Han Yu and Meiyu Huang and"
    " Philip S. Yu",
    title="Visual domain adaptation with manifold embedded distribution alignment",
    venue="ACM Multimedia",
    year=2018,
    url="arXiv:1807.07258",
)
SPL = Paper(
    authors="Qian Wang and Toby Breckon",
    title="Unsupervised domain adaptation via structured prediction based selective "
    "pseudo-labeling",
    venue="AAAI",
    year=2020,
    url="arXiv:1911.07982",
)
COMBAT = Paper(
    authors="W. Evan Johnson and Cheng Li and Ariel Rabinovic",
    title="Adjusting batch effects in microarray expression data using empirical Bayes methods",
    venue="Biostatistics",
    year=2007,
    doi="10.1093/biostatistics/kxj037",
)
DISCRIMINATOR = Paper(
    authors="Steffen Bickel and Michael Brückner and Tobias Scheffer",
    title="Discriminative learning for differing training and test distributions",
    venue="ICML",
    year=2007,
)
KMM = Paper(
    authors="Jiayuan Huang and Alexander J. Smola and Arthur Gretton and Karsten M. "
    "Borgwardt and Bernhard Schölkopf",
    title="Correcting sample selection bias by unlabeled data",
    venue="NIPS",
    year=2006,
)
TRADABOOST = Paper(
    authors="Wenyuan Dai and Qiang Yang and Gui-Rong Xue and Yong Yu",
    title="Boosting for transfer learning",
    venue="ICML",
    year=2007,
)
