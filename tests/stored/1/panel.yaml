version: 1
members:
- judge: small
  rpm: 600.0
  weight: 2.0
  stage: 1
- judge: large
  name: senior
  weight: 1.0
  stage: 2
sure: 0.9
people: true
