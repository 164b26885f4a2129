version: 1
name: help
task: Answer the customer.
criteria:
- name: grounded
  definition: The pages back it.
  levels:
    '1': Invented.
    '5': All backed.
  examples:
  - output: We never close.
    score: 1.0
    reason: Not in the pages.
  weight: 2.0
  tools:
  - facts
