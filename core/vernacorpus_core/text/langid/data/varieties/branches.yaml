# The two branches that each language's model separates. The keys are the fields of `VarietyModel` and `Branch` in varieties.py.
# tools/fit_varieties.py writes the weights beside this file, and prints the cross-validation of these thresholds.
por:
  bias_per_word: 0.012
  branches:
    - {regions: [PT, AO, MZ], default_region: PT, min_score: 5, min_score_per_word: 0.005}
    - {regions: [BR], default_region: BR, min_score: 4, min_score_per_word: 0}
spa:
  bias_per_word: 0.015
  branches:
    - {regions: [ES], default_region: ES, min_score: 7, min_score_per_word: 0.007}
    - {regions: [AR, CL, CO, MX, PE, VE], min_score: 5, min_score_per_word: 0.005}
