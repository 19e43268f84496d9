about: Five-fold cross-validation by group, of your settings
kind: classifier
metrics: [cross_validation.all.accuracy, cross_validation.all.macro_f1, test.accuracy]
variants:
  five folds: {model.folds: 5}
