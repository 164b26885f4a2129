version: 1
name: code
task: Write the code that the input asks for.
criteria:
  - name: correctness
    definition: >-
      The code does what was asked for every input that the request allows, the edge cases too. Style does not count here.
      Speed counts only where the request bounds the input, as a contest problem does: the largest case must take seconds.
      If you can run code and the item has no tests, test it in one program: run the request's examples, then compare
      with a brute force of your own on many small random inputs, and print the first difference. For code that reads
      stdin, run_output(stdin) returns what it prints. Before you fail the code,
      check that the input is allowed and that your brute force gives the examples' answers.
    scale: pass/fail
    levels:
      fail: Some such input gives a wrong result or an error, or takes far too long, or there is no code.
      pass: No such input does.
    weight: 3
    tools: [python]
  - name: readability
    definition: A colleague could follow and change the code. Bugs do not count here, and short code can earn 5.
    levels:
      1: Its purpose cannot be told from reading it.
      3: Can be followed, despite poor names, dead code or needless steps.
      5: Plain and idiomatic.
