plugin "terraform" {
  enabled = true
  preset  = "all"
}

# The smallest modules read better as one file.
rule "terraform_standard_module_structure" {
  enabled = false
}
