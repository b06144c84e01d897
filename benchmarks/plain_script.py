"""What users paste today: two cross-validated curves for one k."""

import sys

import matplotlib.pyplot as plt
from sklearn.datasets import make_classification
from sklearn.metrics import PrecisionRecallDisplay, RocCurveDisplay
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

X, y = make_classification(2000, 20, n_informative=12, weights=[0.85], random_state=42)
model = make_pipeline(StandardScaler(), KNeighborsClassifier(5, weights="distance"))
folds = StratifiedKFold(5, shuffle=True, random_state=42)
scores = cross_val_predict(model, X, y, cv=folds, method="predict_proba")[:, 1]
figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4))
RocCurveDisplay.from_predictions(y, scores, ax=left)
PrecisionRecallDisplay.from_predictions(y, scores, ax=right)
figure.savefig(sys.argv[1])
