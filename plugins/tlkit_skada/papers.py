"""skada, and the papers behind its methods."""

from tlkit import Paper

SKADA = Paper(
    "Gnassounou, Kachaiev, Flamary and others, SKADA: scikit adaptation, 2024.",
    "https://scikit-adaptation.github.io/",
)
CORAL = Paper(
    "Sun, Feng and Saenko, Correlation alignment for unsupervised domain adaptation, Advances in "
    "Computer Vision and Pattern Recognition, 2017."
)
MONGE = Paper(
    "Flamary, Lounici and Ferrari, Concentration bounds for linear Monge mapping estimation and "
    "optimal transport domain adaptation, 2019.",
    "arXiv:1905.10155",
)
BARYCENTRE = Paper(
    "Montesuma and Mboula, Wasserstein barycenter for multi-source domain adaptation, CVPR, 2021."
)
TRANSPORT = Paper(
    "Courty, Flamary, Tuia and Rakotomamonjy, Optimal transport for domain adaptation, IEEE "
    "Transactions on Pattern Analysis and Machine Intelligence, 2017."
)
PROPAGATION = Paper(
    "Solomon, Rustamov, Guibas and Butscher, Wasserstein propagation for semi-supervised "
    "learning, ICML, 2014."
)
JCPOT = Paper(
    "Redko, Courty, Flamary and Tuia, Optimal transport for multi-source domain adaptation under "
    "target shift, AISTATS, 2019."
)
JDOT = Paper(
    "Courty, Flamary, Habrard and Rakotomamonjy, Joint distribution optimal transportation for "
    "domain adaptation, NIPS, 2017."
)
SA = Paper(
    "Fernando, Habrard, Sebban and Tuytelaars, Unsupervised visual domain adaptation using "
    "subspace alignment, ICCV, 2013."
)
TCA = Paper(
    "Pan, Tsang, Kwok and Yang, Domain adaptation via transfer component analysis, IEEE "
    "Transactions on Neural Networks, 2011."
)
TJM = Paper(
    "Long, Wang, Ding, Sun and Yu, Transfer joint matching for unsupervised domain adaptation, "
    "CVPR, 2014."
)
DASVM = Paper(
    "Bruzzone and Marconcini, Domain adaptation problems: a DASVM classification technique and a "
    "circular validation strategy, IEEE Transactions on Pattern Analysis and Machine "
    "Intelligence, 2009."
)
WEIGHTING = Paper(
    "Shimodaira, Improving predictive inference under covariate shift by weighting the "
    "log-likelihood function, Journal of Statistical Planning and Inference, 2000."
)
KLIEP = Paper(
    "Sugiyama and others, Direct importance estimation with model selection and its application "
    "to covariate shift adaptation, NIPS, 2007."
)
KMM = Paper(
    "Huang, Smola, Gretton, Borgwardt and Schölkopf, Correcting sample selection bias by "
    "unlabeled data, NIPS, 2006."
)
TARS = Paper(
    "Zhang, Schölkopf, Muandet and Wang, Domain adaptation under target and conditional shift, "
    "ICML, 2013."
)
NEIGHBOURS = Paper(
    "Loog, Nearest neighbor-based importance weighting, IEEE International Workshop on Machine "
    "Learning for Signal Processing, 2012."
)
