"""Studies that evaluate a judge or a rubric: agreement, bias audits, exams, reviews, tuning and replay."""
