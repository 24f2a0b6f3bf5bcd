import torch

from mioflow_sc.core.nn.mlp import MLP
from mioflow_sc.core.nn.tensor_tree import select_member


def test_initial_network_is_the_zero_function(context):
    outputs = MLP.initialize(2, [3, 8, 4], context)(context.sample_normal(2, 5, 3))
    torch.testing.assert_close(outputs, torch.zeros(2, 5, 4))


def test_batched_and_selected_members_equal_the_definition(context):
    weights = [context.sample_normal(2, 3, 8), context.sample_normal(2, 8, 4)]
    biases = [context.sample_normal(2, 8), context.sample_normal(2, 4)]
    network = MLP(weights, biases)
    inputs = context.sample_normal(2, 5, 3)
    hidden = inputs[1] @ weights[0][1] + biases[0][1]
    expected = (hidden * hidden.sigmoid()) @ weights[1][1] + biases[1][1]
    torch.testing.assert_close(network(inputs)[1], expected)
    torch.testing.assert_close(select_member(network, 1)(inputs[1]), expected)
