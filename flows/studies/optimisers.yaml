about: TPSAO beside other searches with the same budget of points (TPSAO-AMWNet, Table 8)
kind: classifier
metrics: [test.accuracy, val.accuracy, test.macro_f1, search.loss, search.trials]
every:
  {model.companion: null, model.learning_rate: null,
   model.search.particles: 4, model.search.iterations: 2, model.search.grid: 21}
variants:
  TPSAO: {model.search.method: tpsao}
  SAO: {model.search.method: sao}
  RIME: {model.search.method: rime}
  random: {model.search.method: random}
  TPE: {model.search.method: tpe}
