from rig.drill import drill


def test_each_fault_once():
    assert drill(seconds=0, seed=1, pause=2) == []
