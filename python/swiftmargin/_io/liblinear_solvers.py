"""LIBLINEAR's solvers, by the number of its ``-s`` flag."""

from typing import NamedTuple

ONE_CLASS_LOSS = "one_class"
"""Stands for LinearOneClassSVM, which has no ``loss`` parameter."""


class LiblinearSolver(NamedTuple):
    name: str
    """The ``solver_type`` in the model file."""
    loss: str
    l1_ratio: float = 0.0


SOLVERS = {
    0: LiblinearSolver("L2R_LR", "logistic"),
    1: LiblinearSolver("L2R_L2LOSS_SVC_DUAL", "squared_hinge"),
    2: LiblinearSolver("L2R_L2LOSS_SVC", "squared_hinge"),
    3: LiblinearSolver("L2R_L1LOSS_SVC_DUAL", "hinge"),
    4: LiblinearSolver("MCSVM_CS", "crammer_singer"),
    5: LiblinearSolver("L1R_L2LOSS_SVC", "squared_hinge", l1_ratio=1.0),
    6: LiblinearSolver("L1R_LR", "logistic", l1_ratio=1.0),
    7: LiblinearSolver("L2R_LR_DUAL", "logistic"),
    11: LiblinearSolver("L2R_L2LOSS_SVR", "squared_epsilon_insensitive"),
    12: LiblinearSolver("L2R_L2LOSS_SVR_DUAL", "squared_epsilon_insensitive"),
    13: LiblinearSolver("L2R_L1LOSS_SVR_DUAL", "epsilon_insensitive"),
    21: LiblinearSolver("ONECLASS_SVM", ONE_CLASS_LOSS),
}
