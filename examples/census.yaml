# Wide & deep on the UCI Adult set of Becker and Kohavi (CC BY 4.0, doi:10.24432/C5XW20). Put its
# files beside this one, or give their paths:
#
#   troupe train examples/census.yaml --set data.train=DIR/adult.data --set data.eval=DIR/adult.test
data:
  train: adult.data
  eval: adult.test
  columns: [age, workclass, fnlwgt, education, education_num, marital_status, occupation,
            relationship, race, sex, capital_gain, capital_loss, hours, native_country, income]
  label: income
  label_map: {">50K.": ">50K", "<=50K.": "<=50K"}  # The test file's labels end in a dot.
features:
  - {type: numeric, column: [age, education_num, hours, capital_gain, capital_loss]}
  - {type: vocabulary, column: [workclass, education, marital_status, relationship], embedding: 8, wide: true}
  - {type: hashed, column: occupation, buckets: 1000, embedding: 8, wide: true}
  - {type: bucketized, column: age, boundaries: [18, 25, 30, 35, 40, 45, 50, 55, 60, 65], wide: true}
  - {type: crossed, columns: [education, occupation], buckets: 1000, wide: true}
model:
  hidden_units: [100, 50]
optimizer: {type: adagrad, learning_rate: 0.05}
wide_optimizer: {type: ftrl, learning_rate: 0.1}
train: {batch_size: 128, epochs: 10}
