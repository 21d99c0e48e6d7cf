//! What the shell says about the groups of a file.

use crate::{output, run};

const DATA: &str = "crates/querna-arrays/tests/data/hierarchies";

#[test]
fn a_tree_has_dimensions_units_and_long_names() {
    for file in ["tree.nc", "tree.zarr.zip"] {
        let tree = output(&[], &format!(".tree {DATA}/{file}\n"));
        let parts = [
            "\n│ title: Tree\n",
            "─ t  float64 (time = 2, x = 3)  [K]  Air\n",
            "─ wind/\n",
            "─ gust/\n",
            "─ peak  float64 (time = 2)\n",
        ];
        assert!(parts.iter().all(|part| tree.contains(part)), "{tree}");
        assert!(!tree.contains("DIMENSION") && !tree.contains("_Netcdf4"), "{tree}");
    }
}

#[test]
fn a_star_names_the_subgroups_that_it_leaves_out() {
    let warnings = |columns: &str| run(&[], format!("SELECT {columns} FROM '{DATA}/tree.nc';\n")).2;
    assert!(warnings("*").contains("leaves out ['coarse']"), "{}", warnings("*"));
    assert_eq!([warnings("count(*)"), warnings("t, wind")], ["", ""]);
}
