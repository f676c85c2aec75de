# Optimised in every build, or it would keep nothing in registers.
churn = static_library('churn', 'churn.cpp', override_options: ['optimization=2', 'b_sanitize=none'])
scenarios = executable('scenarios', 'endings.cpp', 'limits.cpp', 'main.cpp', 'stacks.cpp', link_with: churn, dependencies: test_dep)
