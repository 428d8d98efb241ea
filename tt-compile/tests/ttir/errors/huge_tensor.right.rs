pub const MODEL: &str = r#"
!scores = tensor<1024x1048576xbf16>
func.func @same(%x: !scores) -> !scores {
  return %x : !scores
}"#;
