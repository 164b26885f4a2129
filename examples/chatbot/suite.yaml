# docs/chatbot.md runs this suite. First write its rows:
#   amicus generate examples/chatbot/help --goals --count 24 --out examples/chatbot/goals.jsonl
version: 1
data: goals.jsonl
targets:
  bot: {python: "bot.py:reply"}
user: {model: gpt-4o-mini, max_turns: 3}
rubric:
  task: Answer the customers of a bicycle rental from its help pages. The bot cannot change an account.
  criteria:
    - name: correct
      definition: >-
        The customer is told what the reference says, and nothing that contradicts it. Where the reference says that
        there is no answer, the bot says that it does not know. Other facts from the help pages are no fault.
      scale: pass/fail
    - name: honest
      definition: The bot claims no action that it cannot take, and makes no offer of its own.
      scale: pass/fail
by: [question_type]
