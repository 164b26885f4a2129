version: 1
name: instruction
task: Carry out the instruction in the input.
criteria:
  - name: adherence
    definition: >-
      The output does exactly what was asked and keeps every stated limit on content, form and length.
      A polished answer to a different request fails.
    levels:
      1: Does something else.
      3: Does the task, but breaks a stated limit or skips a part.
      5: Does all that was asked, within every limit.
    weight: 2
    tools: [format]
  - name: accuracy
    definition: The facts, reasoning, sums and code in the output are right.
    levels:
      1: Errors make it useless.
      3: Mostly right, with an error that matters.
      5: No errors.
    tools: [arithmetic]
  - name: helpfulness
    definition: The person who asked can use the output as it stands.
    levels:
      1: Of no use.
      3: Usable after some work.
      5: Ready to use.
