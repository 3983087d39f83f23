base: dcase2020.yaml
