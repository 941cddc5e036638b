<?xml version="1.0" encoding="utf-8"?><testsuites name="pytest tests"><testsuite name="pytest" errors="3" failures="3" skipped="0" tests="6" time="0.230" timestamp="2026-12-25T19:29:07.115047+00:00" hostname="ci"><testcase classname="" name="tests.test_gone" time="0.000"><error message="collection failure">ImportError while importing test module '/home/ci/shop/tests/test_gone.py'.
Hint: make sure your test modules/packages have valid Python names.
Traceback:
/usr/lib/python3.13/importlib/__init__.py:88: in import_module
    return _bootstrap._gcd_import(name[level:], package, level)
           ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
tests/test_gone.py:1: in &lt;module&gt;
    import shop.prices
E   ModuleNotFoundError: No module named 'shop.prices'</error></testcase><testcase classname="" name="tests.test_syntax" time="0.000"><error message="collection failure">/opt/env/lib/python3.13/site-packages/_pytest/python.py:528: in importtestmodule
    mod = import_path(
/opt/env/lib/python3.13/site-packages/_pytest/pathlib.py:640: in import_path
    importlib.import_module(module_name)
/usr/lib/python3.13/importlib/__init__.py:88: in import_module
    return _bootstrap._gcd_import(name[level:], package, level)
           ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
&lt;frozen importlib._bootstrap&gt;:1387: in _gcd_import
    ???
&lt;frozen importlib._bootstrap&gt;:1360: in _find_and_load
    ???
&lt;frozen importlib._bootstrap&gt;:1331: in _find_and_load_unlocked
    ???
&lt;frozen importlib._bootstrap&gt;:935: in _load_unlocked
    ???
/opt/env/lib/python3.13/site-packages/_pytest/assertion/rewrite.py:176: in exec_module
    source_hash, co = _rewrite_test(fn, self.config)
                      ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
/opt/env/lib/python3.13/site-packages/_pytest/assertion/rewrite.py:339: in _rewrite_test
    tree = ast.parse(source, filename=strfn)
           ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
/usr/lib/python3.13/ast.py:54: in parse
    return compile(source, filename, mode, flags,
E     File "/home/ci/shop/tests/test_syntax.py", line 1
E       def test_x(async):
E                  ^^^^^
E   SyntaxError: invalid syntax</error></testcase><testcase classname="tests.test_cart" name="test_total[a - b]" time="0.001"><failure message="assert 4 == 3&#10; +  where 4 = total([1, 2])">tests/test_cart.py:16: in test_total
    assert total([1, 2]) == 3
E   assert 4 == 3
E    +  where 4 = total([1, 2])</failure></testcase><testcase classname="tests.test_cart" name="test_parse" time="0.000"><failure message="KeyError: 'bad cart'">shop/cart.py:10: in parse
    return json.loads(text)
           ^^^^^^^^^^^^^^^^
/usr/lib/python3.13/json/__init__.py:346: in loads
    return _default_decoder.decode(s)
           ^^^^^^^^^^^^^^^^^^^^^^^^^^
/usr/lib/python3.13/json/decoder.py:344: in decode
    obj, end = self.raw_decode(s, idx=_w(s, 0).end())
               ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
/usr/lib/python3.13/json/decoder.py:360: in raw_decode
    obj, end = self.scan_once(s, idx)
               ^^^^^^^^^^^^^^^^^^^^^^
E   json.decoder.JSONDecodeError: Expecting property name enclosed in double quotes: line 1 column 2 (char 1)

The above exception was the direct cause of the following exception:
tests/test_cart.py:20: in test_parse
    parse("{")
shop/cart.py:12: in parse
    raise KeyError("bad cart") from error
E   KeyError: 'bad cart'</failure></testcase><testcase classname="tests.test_cart" name="test_setup" time="0.000"><error message="failed on setup with &quot;OSError: no disk&quot;">tests/test_cart.py:10: in broken
    raise OSError("no disk")
E   OSError: no disk</error></testcase><testcase classname="tests.test_cart.TestCart" name="test_empty" time="0.001"><failure message="AssertionError: 1 != 0">tests/test_cart.py:29: in test_empty
    self.assertEqual(total([]), 0)
E   AssertionError: 1 != 0</failure></testcase></testsuite></testsuites>