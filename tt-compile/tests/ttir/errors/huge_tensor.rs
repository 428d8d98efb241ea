//! TT0804: a tensor past the limit of its size.

pub const MODEL: &str = r#"
!scores = tensor<1048576x1048576xbf16>
func.func @same(%x: !scores) -> !scores {
  return %x : !scores
}"#;
